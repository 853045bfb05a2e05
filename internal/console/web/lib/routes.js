// Addresses. They lie in the fragment, and name views and tables but never items or keys.

export const href = (...path) => '#/' + path.map(encodeURIComponent).join('/');

export function go(...path) {
  location.hash = href(...path);
}

export function currentPath() {
  try {
    return location.hash.slice(2).split('/').map(decodeURIComponent);
  } catch {
    return [''];
  }
}
