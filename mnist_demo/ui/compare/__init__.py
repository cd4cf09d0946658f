"""The Compare page: one module for each tab, and the widgets that the tabs share."""
