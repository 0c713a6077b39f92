"""Reading, auditing and patching the thermochemistry of kinetic mechanisms."""
