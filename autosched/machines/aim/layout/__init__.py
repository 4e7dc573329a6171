"""What a lowered program becomes on AiM: its rows, registers, instructions and cycles."""
