"""The values of variables in files, laid out as the gem's Saver does."""
