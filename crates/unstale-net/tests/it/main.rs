mod api;
mod browser;
mod chat;
mod cookies;
mod embed;
mod fetch;
mod live;
mod site;
