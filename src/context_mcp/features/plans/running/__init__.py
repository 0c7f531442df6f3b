"""Work through a plan unattended."""
