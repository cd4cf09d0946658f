"""The Draw page: one module for each input mode, and the prediction panel that they share."""
