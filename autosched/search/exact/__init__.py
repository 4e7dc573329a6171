"""The optimum of a space under the device estimate, with a proof or with the gap that is left."""
