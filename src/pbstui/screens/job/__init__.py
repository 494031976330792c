"""The screens about one job."""
