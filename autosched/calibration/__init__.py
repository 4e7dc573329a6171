"""Fitting the device model to times that were measured on hardware."""
