"""Every table, plot and page that fsldep shows or writes."""
