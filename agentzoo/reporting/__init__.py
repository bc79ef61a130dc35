"""`report`: runs and statistics files as one HTML page."""
