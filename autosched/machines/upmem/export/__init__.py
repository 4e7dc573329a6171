"""Writing a laid-out program as C for UPMEM DPUs, with an emulator to run it on."""
