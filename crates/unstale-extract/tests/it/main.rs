mod labelled_listings;
mod listing;
mod robots;
