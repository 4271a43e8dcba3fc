"""Any conservation law, by any of the schemes."""
