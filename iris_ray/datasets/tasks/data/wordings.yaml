# How agents word a step. The notation is that of words.yaml. No wording belongs to one kind of task.
role_words:
  button: button
  link: link
  tab: tab
  menuitem: menu item; option; menu entry; item
  option: option; entry
  treeitem: item; node; entry
  textbox: field; field; box; input; text box; input field
  searchbox: field; box; bar; input
  spinbutton: field; input; box
  combobox: dropdown; drop-down; menu; selector; select; list
  listbox: list; selector
  checkbox: checkbox; box; check box; option
  radio: radio button; option; radio
  switch: switch; toggle
  slider: slider; control
  other: control; element; item; button; link; option
manners:
  type: textbox; searchbox; spinbutton
  tick: checkbox; switch; menuitemcheckbox
  choose: radio; option; menuitemradio
  open: combobox; listbox
  slide: slider

press: click; click; click on; press; tap; hit; select; choose; use; tap on; find and click; activate
by_name:
  click: >-
    {name}; {name} {role}; the {name} {role}; {press} {name}; {press} {name}; {press} the {name} {role};
    {press} the {name} {role}; {press} the {role} [labelled|labeled|named|called|that says|with the text|titled] {name};
    [go to|open|select] {name}; {role} {name}; {role}: {name}; [find|locate] the {name} {role}; click({name})
  type: >-
    {name}; {name} {role}; the {name} {role}; [type|enter|put|write|input] {value} [in|into] the {name} {role};
    [type|enter] {value} [in|into|as|for] {name}; fill [in |out |]the {name} {role}[ with {value}|]; set {name} to {value};
    [click|focus|click in|clear|select] the {name} {role}; fill {name} with {value}; enter [the|your|my] {name};
    in the {name} {role}, [type|enter] {value}
  tick: >-
    {name}; {name} {role}; [tick|check|toggle|click|select] {name}; [tick|check|toggle|click|select] the {name} {role};
    [enable|turn on|switch on] {name}; [tick|check|click] the {role} [for|next to|labelled] {name}
  choose: >-
    {name}; {name} {role}; [choose|select|pick|click] {name}; [choose|select|pick|click] the {name} {role}; go with {name}
  open: >-
    {name}; {name} {role}; [open|click|expand|use] the {name} {role}; [change|set|choose|select|pick] the {name};
    [choose|select|pick] [an option|a value] [from|in] the {name} {role}; click {name}
  slide: "{name}; {name} {role}; [move|drag|adjust|click] the {name} {role}; set {name} to {1-100}"
by_role: "{press} the {name} {role}; the {name} {role}; {name} {role}; {press} the {role} [named|that says|labelled] {name}"
by_icon: >-
  {press} the {name} icon; the {name} icon; {name} icon; {press} the {name} [button|symbol]; {name}; {name} button;
  {press} the [button|control] with the {name} [icon|symbol]; {press} the icon for {name}; {press} {name}
by_description: "{}; {press} {}; {press} {}"
by_look: >-
  {name}; the {name}; {press} the {name}; {press} the {name}; [open|pick|choose|show me|I want] the {name};
  {press} the [picture|image|photo|thumbnail] of [the|a] {name}; the one [with|showing|that shows] the {name};
  {press} the one that looks like a {name}; [open|select] the item [with|showing] a {name}[| in its picture]
pictured: >-
  the {}; the {}; the one with the {}; the [item|product|card|one] [showing|with a picture of|that shows] [a|the] {};
  the {} [picture|photo|image]
by_caption: "{}; {}; a {}; a [photo|picture] of a {}; [find|show me|pick] the {}; which one is the {}?"
is_pictured: "a photo of a {}; a photo of a {}; a picture of a {}; Is this a {}?; Does it show a {}?"
by_colour: >-
  the {name} one; {press} the {name} one; [choose|pick|select] {name}; I want it in {name}; {press} the {name} swatch;
  [change|set|switch] the [colour|color] to {name}; {name}; [choose|pick|select] the {name} [colour|color|variant]
by_button_colour: "{press} the {name} button; the {name} button; {press} the {name} one"
by_title: >-
  {name}; {name}; {name}; {name}; [find|choose|select|pick|show me|I want|I need|looking for|get me] {name};
  {name}, please; which one is {name}?; the {name} one
instructions: >-
  Which one?; Which item is it?; Which option fits?; Choose the best match.; Which of these?; Pick one.; What is meant?
quotes: ["{}", "{}", "{}", "{}", '"{}"', '"{}"', "'{}'", "“{}”"]

# A step within a row, a card or a section.
within: >-
  {step} [for|for|of|on|in|next to] {thing}; {step} [for|on|in|under] {thing}; [for|in|on|under] {thing}, {step};
  find {thing} and {step}; {step} ({thing}); {thing}: {step}; {step} that belongs to {thing}
row: >-
  {}; {}; the {} [row|entry|item|one]; the [row|entry|item|one] [with|for|that says|containing|that mentions] {}
part: "{}; {}; the {} [section|panel|area|block|group]; the [section|part|box] [titled|called|about|headed] {}"

# Around a request that starts with a verb.
request: >-
  {}; {}; {}; {}; {}; {}; {}; {}; please {}; {}, please; [I need to|I want to|I'd like to|I have to|let's|help me|try to] {};
  [now|next,|then|first,|finally,|go ahead and] {}; [can|could] you {}?; [I should|I will|I'll|we need to|you should] {}
purpose: >-
  [click|press|find|use] the [button|link|control|option] [to|that lets me|used to] {}; [where|how] [do|can] I {}?;
  click [whatever|what] [lets me|will] {}; the user wants to {}; which control lets me {}?
# Around any step. {other} is the name of a wrong option.
story: >-
  {goal}. {Step}; {goal}. {Step}; Goal: {goal}. [Next step|Step|Action|Now]: {step}; Step {1-9}: {step}; Task: {step};
  [Action|Next action|Instruction]: {step}; {Step} [to continue|on this page|and wait for the page to load|now|for me];
  {Step}. [Then stop|Nothing else|Thanks|That is the last step]; [I have already|I just|We already] [clicked|tried|used]
  {other}. [Now|Next,] {step}; [Ignore|Don't touch|Leave|Not] {other}. {Step}; {Step}, not {other};
  [I am done with|I have dealt with] {other}. {Step}
goal: >-
  The page has loaded; I am on the {brand} site; I'm helping {first} with something; We are almost done; That worked;
  The previous step succeeded; I am testing this page; {person} asked me to do this; I can see the page now;
  This has to be done by {weekday}; I'm working through my list for today; The last attempt did nothing; I changed my mind;
  I am doing this for a colleague in {city}; The customer is waiting; There is one thing left to do; Finish the workflow

# What is typed, by a pattern that the field's name matches. The first match counts.
typed:
  mail: "{email}"
  pass|pin\b: "hunter{1-99}; S3cret!{10-99}"
  user|login|handle|nick: "{handle}"
  phone|mobile|tel\b|fax: "{phone}"
  zip|post ?code|postal: "{10000-99999}"
  first|given: "{first}"
  last|surname|family: "{last}"
  city|town|where|location|destination|origin|from|^to$: "{city}"
  country: "{country}"
  company|organi|business: "{company}"
  address|street: "{street}"
  date|birth|check|expir: "{1-12}/{1-28}/{1970-2027}; {1-28} {month}"
  url|site|link: "https://{domain}"
  search|find|keyword|filter|query: "{query}"
  message|comment|note|descri|reply|review|bio: "{remark}"
  subject|title: "{subject} {document}"
  code|coupon|promo|ref|\bid\b: "{code}"
  name: "{person}"
  number|amount|price|quantity|qty|age|year|min|max|cv[vc]: "{1-500}"
  "": "the value; some text; test; abc{1-99}; {1-99}"

# How a date is written, on a page or in a task.
dates: >-
  {mon} {d}; {mon} {d}, {y}; {d} {mon} {y}; {d} {month}; {month} {d}, {y}; {y}-{mm}-{dd}; {dd} {mon}; {mon} {dd}, {y}
said_dates: "{d} {month}; {month} {d}; {mon} {d}; {month} {nth}; the {nth} of {month}; {d} {mon}"

verbs: >-
  accept access activate add adjust agree allow answer apply approve archive arrange ask assign attach back begin block book
  bookmark bring browse buy calculate call cancel change check choose clear click close collapse compare complete compose
  configure confirm connect contact continue convert copy create crop cut deactivate decline decrease delete deny deselect
  disable discard disconnect dismiss display do download drag drop duplicate edit email empty enable end enlarge enter erase
  exit expand explore export fetch fill filter find finish fix flag flip focus follow forget forward generate get give go
  grab hide highlight hit import increase insert inspect install invite join jump keep launch learn leave let like link list
  listen load locate lock log look lower make manage mark maximize merge minimize modify move mute narrow navigate open order
  pause pay pick pin place play post press preview print proceed publish pull push put quit raise rate reach read record redo
  reduce refresh refund register reject reload remove rename renew reopen reorder repeat replace reply report request resend
  reserve reset resize respond restart restore resume retry return reveal revert review revoke rotate run save scan schedule
  scroll search see select send set share show shrink shut sign skip sort star start stop store submit subscribe swap switch
  sync take talk tap tell throw tick toggle track transfer translate trash try turn type unblock uncheck undo unfollow unlock
  unmute unpin unsubscribe untick update upgrade upload use verify view visit vote watch wipe withdraw write zoom
