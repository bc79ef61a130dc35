"""`sweep`: many training runs, on Ray Tune."""
