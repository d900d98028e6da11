"""What an agent may propose to do, such as a refund. These are the product's “actions”, and not the code's."""
