// What a user can find on the page. Calls one of the finders until it returns something.
(async (finder, args, patience) => {
  const dialogs = () => [...document.querySelectorAll('dialog')];
  const scope = () => dialogs().findLast(dialog => dialog.open) ?? document.body;
  const text = element => element.innerText.replace(/\s+/g, ' ').trim();
  const nameOf = element => element.ariaLabel ?? text(element);
  const all = selector => [...scope().querySelectorAll(selector)].filter(element => element.checkVisibility() && !element.closest('[inert]'));
  const named = name => all('a, button, input, select, textarea, pre').findLast(element => nameOf(element) === name);
  const usable = name => (named(name)?.disabled || named(name)?.closest('[aria-busy]') ? undefined : named(name));
  const when = condition => condition || undefined;

  // Gives the point to click. The page may move before the click comes: a miss is swallowed, to be tried again.
  function aim(find) {
    const element = find();
    if (!element) return undefined;
    window.hit = false;
    removeEventListener('click', window.judge, true);
    window.judge = event => {
      window.hit = Boolean(find()?.contains(event.target));
      if (window.hit) return;
      event.preventDefault();
      event.stopPropagation();
    };
    addEventListener('click', window.judge, { capture: true, once: true });
    element.scrollIntoView({ block: 'nearest' });
    const box = element.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  }

  const finders = {
    control: name => aim(() => usable(name)),
    row: part => aim(() => all('tbody tr').find(row => text(row).includes(part))?.cells[0]),
    hit: () => window.hit,
    dialogs: count => when(dialogs().length === count),
    shows: parts => when(parts.every(part => text(scope()).includes(part))),
    focused: name => when(document.activeElement !== document.body && nameOf(document.activeElement).startsWith(name)),
    disabled: name => named(name)?.disabled,
    value: name => named(name)?.value ?? named(name)?.textContent,
    column(title, cells) {
      const i = all('thead th').findIndex(cell => text(cell) === title);
      return when(i >= 0 && JSON.stringify(all('tbody tr').map(row => text(row.cells[i]))) === JSON.stringify(cells));
    },
    selectText(name) {
      const field = usable(name);
      field?.focus();
      field?.select();
      return when(Boolean(field));
    },
    choose(name, label) {
      const list = usable(name), option = [...list?.options ?? []].find(candidate => candidate.text === label);
      if (!option) return undefined;
      option.selected = true;
      return list.dispatchEvent(new Event('change', { bubbles: true }));
    },
  };

  for (const end = performance.now() + patience; performance.now() < end; await new Promise(resolve => setTimeout(resolve, 20))) {
    const found = finders[finder](...args);
    if (found !== undefined) return found;
  }
  throw new Error(`no ${finder} ${JSON.stringify(args)} in: ${text(scope()).slice(0, 3000)}`);
})
