"""The part of the front end that imports PyTorch. It mostly runs in a process of its own."""
