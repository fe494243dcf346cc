"""The forms that specs lower to, evidence, structure questions and the elimination plan."""
