"""How a program is cut into tasks, and which of its constants stay on the device."""
