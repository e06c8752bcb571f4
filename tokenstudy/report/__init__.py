"""The HTML report and the tables' export formats."""
