mod encodings;
mod labelled_listings;
mod listing;
mod pages;
mod robots;
