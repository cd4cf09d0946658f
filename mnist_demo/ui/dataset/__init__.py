"""Components of the Dataset page: image browser, class summary, embedding plot and uploads."""
