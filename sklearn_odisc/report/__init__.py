"""Results for people to look at: plots, the HTML report and files."""
