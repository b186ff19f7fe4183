"""What code is compiled for, against the devices that load it and the sizes that it asks for."""
