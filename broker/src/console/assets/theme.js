// Runs before the first paint, so that a chosen theme does not flash.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
// The broker reads `today` in a filter by this zone.
document.cookie =
  `botq_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/console; samesite=lax`;
