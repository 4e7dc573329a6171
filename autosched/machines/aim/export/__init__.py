"""A call as a trace of AiM instructions, and the emulation that checks it."""
