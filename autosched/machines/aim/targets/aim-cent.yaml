# The same device as CENT assumes it (Gu et al., ASPLOS 2025), with 32 accumulators in each bank.
base: aim
bank: {accumulators: 32}
