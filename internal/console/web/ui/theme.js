// The theme follows the system's until the user picks one. It is all that the console ever stores.

const setting = 'millrace-theme';
const root = document.documentElement;

export function restoreTheme() {
  try {
    root.dataset.theme = localStorage.getItem(setting) ?? 'system';
  } catch {
    // Storage is blocked, so the system decides.
  }
}

export function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const current = ['light', 'dark'].includes(root.dataset.theme) ? root.dataset.theme : system;
  const next = current === 'dark' ? 'light' : 'dark';
  root.dataset.theme = next === system ? 'system' : next;
  localStorage.setItem(setting, root.dataset.theme);
}
