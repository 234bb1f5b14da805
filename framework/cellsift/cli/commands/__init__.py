"""One module per subcommand. Each imports its work only when run, so that `--help` is instant."""
