"""Source ► File: which files a job names, and the version of each."""
