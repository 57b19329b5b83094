"""What each verb of the command and the API does, one file each."""
