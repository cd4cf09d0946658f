"""Components of the Classroom page: invitations, submissions, moderation and fine-tuning."""
