"""The ops, a module per family. Importing a module registers its ops."""
