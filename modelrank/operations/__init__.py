"""What an operator uses: status, doctor, alerts, backups and controls."""
