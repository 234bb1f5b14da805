"""The front end that `cellsift view` and every report.html share, and the data that it shows."""
