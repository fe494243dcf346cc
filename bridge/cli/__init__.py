"""The pgm-bridge command: arguments in, library call, output."""
