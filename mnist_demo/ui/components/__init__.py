"""Widgets, charts and HTML fragments that several pages share."""
