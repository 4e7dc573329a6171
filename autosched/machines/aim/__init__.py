"""GDDR6-AiM: a multiply-accumulate unit beside each DRAM bank. `docs/aim.md` describes it."""
