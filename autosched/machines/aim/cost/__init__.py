"""What a plan costs on AiM: its traffic on the link, and lower bounds on its cycles."""
