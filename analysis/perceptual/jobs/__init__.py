"""Whole jobs from files to results, one a command. Each gives a summary that is fit for JSON."""
