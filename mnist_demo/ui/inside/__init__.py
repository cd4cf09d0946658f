"""The Inside page: one module for each tab, and the input selection that the tabs share."""
