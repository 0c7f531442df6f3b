"""The `spend` command. `command` parses it and asks `reports/spend.py`; `terminal` and `spreadsheet` print."""
