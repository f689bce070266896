mod browser;
mod cookies;
mod fetch;
mod site;
