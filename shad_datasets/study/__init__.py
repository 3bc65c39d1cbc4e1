"""The studies of SHAD's paper, from the download to a submission."""
