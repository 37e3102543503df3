"""From stored runs to verdicts and diagnoses. Plain data goes in and comes out."""
