"""What a data set's annotations say, for each task."""
