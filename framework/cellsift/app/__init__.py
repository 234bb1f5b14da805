"""`cellsift view`: a local server that puts the commands behind the page."""
