"""The forms that specs lower to, evidence, and the elimination plan."""
