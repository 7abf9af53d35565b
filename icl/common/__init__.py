"""What every stage needs: errors, checked parameters, files and wording."""
