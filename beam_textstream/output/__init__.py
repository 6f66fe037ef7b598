"""Batch ► elements: a file for each form that users can ask for."""
