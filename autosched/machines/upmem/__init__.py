"""UPMEM: DPUs whose tasklets compute from a scratchpad, which DMAs fill."""
