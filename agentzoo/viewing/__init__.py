"""Showing things to a person: tables, progress and live play."""
