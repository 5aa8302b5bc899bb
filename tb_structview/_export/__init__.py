"""What is made to be sent: the whole viewer as one HTML file, pictures, and Markdown."""
