"""The slow loop: a bounded, unattended run that leaves a few proposals to review."""
