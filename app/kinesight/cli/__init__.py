"""The command line. Modules here import their heavy work inside the command."""
