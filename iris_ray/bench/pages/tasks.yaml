# Held out: never train or select on these tasks or their sites. The tasks are model-labelled, from screenshots.
# A task is [kind, words, selector...]. Each selector finds one acceptable element, and an absent task has none.
sites:
- root: package
  package:
    registry: npm
    name: admin-lte
    version: "2.4.18"
    licence: MIT
    sha256: 2b29bbe4b09620c85d745af45907bb1b179c09624c2c6aebcfd448b698ecd3ae
  pages:
    pages/mailbox/compose.html:
    - [icon, Press the magnifier to run the search, "#search-btn"]
    - [icon, Increase the indent, "ul>li:nth-of-type(4)>div>a:nth-of-type(4)"]
    - [literal, 'Type "Quarterly numbers" into the Subject field', "div>div:nth-of-type(2)>input"]
    - [literal, Italic, "ul>li:nth-of-type(2)>div>a:nth-of-type(2)"]
    - [paraphrase, Show me my spam, "ul.nav-pills>li:nth-of-type(4)>a"]
    - [paraphrase, enter the recipient's address, "div.box-body>div:nth-of-type(1)>input"]
    - [paraphrase, "I changed my mind, throw this email away without sending it", "div.box-footer>button"]
    - [icon, Put a picture into the body of the email, "ul.wysihtml5-toolbar>li:nth-of-type(6)>a"]
    - [icon, make a bulleted list, "ul>li:nth-of-type(4)>div>a:nth-of-type(1)"]
    - [icon, Format the selected paragraph as a quotation, "ul.wysihtml5-toolbar>li:nth-of-type(3)>a"]
    - [icon, Click the hamburger menu, a.sidebar-toggle]
    - [context, Collapse the Labels box, "div.col-md-3>div:nth-of-type(2)>div:nth-of-type(1)>div>button"]
    - [absent, Add a Bcc recipient]
    - [absent, Run the spell checker on my message]
    pages/examples/profile.html:
    - [context, Share what Jonathan Burke Jr. posted, "#activity>div:nth-of-type(1)>ul>li:nth-of-type(1)>a"]
    - [literal, Switch to the Timeline tab, 'a[href="#timeline"]']
    - [literal, 'click "Lockscreen"', 'a[href="lockscreen.html"]']
    - [paraphrase, Subscribe to Nina's updates, a.btn-block]
    - [paraphrase, Write an answer to Sarah's message, "div.col-sm-9>input"]
    - [icon, Open my notifications, "li.notifications-menu>a"]
    - [icon, click the gears in the top right corner, "ul.nav>li:nth-of-type(5)>a"]
    - [context, Like Adam Jones's post, "#activity>div:nth-of-type(3)>ul>li:nth-of-type(2)>a"]
    - [context, Write a comment under the post by Jonathan Burke Jr., "#activity>div:nth-of-type(1)>input"]
    - [context, dismiss the item from Sarah Ross, "div.clearfix>div>span:nth-of-type(1)>a:nth-of-type(2)"]
    - [picture, Press the red button, button.pull-right]
    - [absent, Block this user]
    - [absent, Download Nina's CV]
    pages/mailbox/read-mail.html:
    - [literal, Open App Description.docx, "ul>li:nth-of-type(2)>div>a"]
    - [literal, Press the Compose button, "ul>li:nth-of-type(10)>ul>li:nth-of-type(2)>a", a.btn-primary]
    - [paraphrase, Write back to the sender, "div.btn-group>button:nth-of-type(2)", "div.pull-right>button:nth-of-type(1)"]
    - [paraphrase, I need a paper copy of this email, "div.mailbox-controls>button", "div.box-footer>button:nth-of-type(2)"]
    - [icon, Go to the next email, "div>a:nth-of-type(2)"]
    - [icon, previous message, "div.box-tools>a:nth-of-type(1)"]
    - [icon, Click the flag icon in the header, "li.tasks-menu>a"]
    - [context, Download Sep2014-report.pdf with its download button, "ul>li:nth-of-type(1)>div>span>a"]
    - [picture, Download the photo of the table and chairs, "ul>li:nth-of-type(4)>div>span>a", "ul>li:nth-of-type(4)>div>a"]
    - [picture, open the attachment that shows an old street, "ul.mailbox-attachments>li:nth-of-type(3)>div>a", "ul>li:nth-of-type(3)>div>span>a"]
    - [absent, Mark this message as unread]
    - [absent, Snooze this email until tomorrow]
    index2.html:
    - [context, Open the order whose status is Processing, "tbody>tr:nth-of-type(4)>td:nth-of-type(1)>a"]
    - [icon, Click the letter icon in the top bar to see new messages, "li.messages-menu>a"]
    - [icon, Click the chat bubbles icon to see the contacts, "div.box-warning>div:nth-of-type(1)>div>button:nth-of-type(2)"]
    - [literal, Click on Place New Order, a.btn-info]
    - [literal, Dashboard v2, "ul.sidebar-menu>li:nth-of-type(2)>ul>li:nth-of-type(2)>a"]
    - [literal, 'Open "Xbox One" in the list of recently added products', "ul.products-list>li:nth-of-type(3)>div:nth-of-type(2)>a"]
    - [paraphrase, See the complete list of members, "div.box-danger>div:nth-of-type(3)>a"]
    - [icon, Click the wrench, button.dropdown-toggle]
    - [context, Close the Browser Usage widget, "div.box-default>div:nth-of-type(1)>div>button:nth-of-type(2)"]
    - [context, minimise the Visitors Report panel, "div.box-success>div:nth-of-type(1)>div>button:nth-of-type(1)"]
    - [picture, Open the member with a dark beard and a navy shirt, "ul.users-list>li:nth-of-type(2)>a"]
    - [absent, Open order OR5531]
    - [absent, Export the sales chart as a PNG]
    pages/examples/register.html:
    - [literal, 'Fill in "Retype password"', "form>div:nth-of-type(4)>input"]
    - [literal, Sign up using Facebook, a.btn-facebook]
    - [paraphrase, "Go to the login page, I registered last week", 'a[href="login.html"]']
    - [paraphrase, Accept the conditions of use, "div.icheckbox_square-blue>input"]
    - [absent, Sign up using Apple]
    - [absent, Enter my date of birth]
- root: package
  package:
    registry: npm
    name: "@digitallyhappy/backstrap"
    version: "0.5.1"
    licence: MIT
    sha256: c9b3be5c578e30b38da25725a4cb6bfae6db7ee5e76b08fb03f78b2f7a47ce9d
  pages:
    dist/base/forms.html:
    - [icon, See my 5 notifications, "ul.ml-auto>li:nth-of-type(1)>a"]
    - [literal, Enter PL5260001246 in the VAT field, "#vat"]
    - [paraphrase, Type the three-digit security code from the back of the card, "#cvv"]
    - [paraphrase, zip, "#postal-code"]
    - [paraphrase, Fill in the town where the business is based, "#city"]
    - [icon, Click the map pin icon, "ul.ml-auto>li:nth-of-type(3)>a"]
    - [icon, open the speech bubble, "div.btn-group>a:nth-of-type(1)"]
    - [icon, Click my avatar to open the account menu, "li.dropdown>a"]
    - [context, Submit the Horizontal Form, "div>div:nth-of-type(2)>div:nth-of-type(2)>div:nth-of-type(1)>div:nth-of-type(3)>button:nth-of-type(1)"]
    - [context, password field of the Normal Form, "#nf-password"]
    - [context, Reset the Basic Form Elements form, "div>div:nth-of-type(2)>div:nth-of-type(1)>div:nth-of-type(1)>div:nth-of-type(3)>button:nth-of-type(2)"]
    - [absent, Pay with PayPal instead]
    dist/login.html:
    - [literal, 'Click the "Register Now!" button', button.mt-3]
    - [paraphrase, "I can't remember my credentials, help me recover them", button.btn-link]
    - [paraphrase, sign in, button.px-4]
    - [absent, 'Tick "Remember me"']
    - [absent, Continue with Google]
- root: package
  package:
    registry: npm
    name: gentelella
    version: "1.4.0"
    licence: MIT
    sha256: 9ecb0a1a91b7aea06bdaefd0855fe91f73096cf03a9365cacbb0e645176aee20
  pages:
    production/inbox.html:
    - [icon, click the spanner, "ul.panel_toolbox>li:nth-of-type(2)>a"]
    - [icon, Open the settings with the cog, "div.sidebar-footer>a:nth-of-type(1)"]
    - [literal, Download all attachments, "p>a:nth-of-type(1)"]
    - [literal, Open the message from Musimbi Anne, "div.col-sm-3>a:nth-of-type(3)"]
    - [paraphrase, Start a new email, "#compose"]
    - [icon, Print this message, "div.col-md-8>div>button:nth-of-type(3)", "div>div:nth-of-type(5)>button:nth-of-type(3)"]
    - [icon, delete the email, "div.col-md-8>div>button:nth-of-type(4)", "div>div:nth-of-type(5)>button:nth-of-type(4)"]
    - [icon, Forward this to a colleague, "div.col-md-8>div>button:nth-of-type(2)", "div>div:nth-of-type(5)>button:nth-of-type(2)"]
    - [icon, Log out, "div.sidebar-footer>a:nth-of-type(4)"]
    - [context, Download the 40KB attachment, "ul>li:nth-of-type(2)>div:nth-of-type(2)>a:nth-of-type(2)"]
    - [absent, Open the email from Priya Sharma]
    production/e_commerce.html:
    - [icon, Close this panel, a.close-link]
    - [icon, Post it on Facebook, "ul.list-inline>li:nth-of-type(1)>a"]
    - [literal, Select size Xtra-Large, "ul>li:nth-of-type(4)>button"]
    - [paraphrase, "Save these boots for later, I don't want to buy them yet", "div>button:nth-of-type(2)"]
    - [paraphrase, put it in my basket, "div>button:nth-of-type(1)"]
    - [icon, Tweet this product, "ul.list-inline>li:nth-of-type(2)>a"]
    - [icon, Subscribe to the RSS feed, "ul.list-inline>li:nth-of-type(4)>a"]
    - [icon, Share the boots by email, "ul.list-inline>li:nth-of-type(3)>a"]
    - [icon, Go full screen, "div.sidebar-footer>a:nth-of-type(2)"]
    - [icon, Collapse the product panel, a.collapse-link]
    - [absent, Open the size guide]
    - [absent, Check whether it is available in a store near me]
- root: package
  package:
    registry: npm
    name: admin-lte
    version: "3.2.0"
    licence: MIT
    sha256: 92650fb9e582b9e01f691693be79b1213608a6282a7f062c139bfeafc8593df5
  pages:
    pages/examples/e-commerce.html:
    - [literal, Choose Purple, "div>div:nth-of-type(1)>label:nth-of-type(3)"]
    - [literal, 'Open the "Rating" tab below the product', "#product-rating-tab"]
    - [paraphrase, I need the biggest size they have, "div>div:nth-of-type(2)>label:nth-of-type(4)"]
    - [absent, Choose the colour Yellow]
    - [absent, Enter a discount code]
- root: package/dist
  package:
    registry: npm
    name: gentelella
    version: "4.2.0"
    licence: MIT
    sha256: 42868c216515716c1f958d86459965b2d978d717eac912e456a2c540fed1e25d
  pages:
    production/product_detail.html:
    - [icon, "one fewer, please", "#qty-dec"]
    - [literal, Pick 12 months, "#main-content div:nth-of-type(4)>div:nth-of-type(2)>button:nth-of-type(2)"]
    - [literal, specifications tab, "div.chart-tabs>button:nth-of-type(2)"]
    - [paraphrase, "What do other customers say about it?", "div.chart-tabs>button:nth-of-type(3)"]
    - [paraphrase, Purchase it straight away, "#buy-now"]
    - [paraphrase, I want support that never expires, "#main-content div:nth-of-type(4)>div:nth-of-type(2)>button:nth-of-type(3)"]
    - [icon, Increase the quantity by one, "#qty-inc"]
    - [icon, Switch to dark mode, button.theme-toggle]
    - [picture, Open the related product whose picture is a colourful bar chart, "div.related-grid>a:nth-of-type(1)"]
    - [picture, the related item with the donut chart, "#main-content a:nth-of-type(2)"]
    - [absent, Add this to my wishlist]
    production/e_commerce.html:
    - [literal, Open the Mechanical keyboard product, "#main-content a:nth-of-type(8)"]
    - [paraphrase, Order the items by price, select]
    - [paraphrase, Show me the Bluetooth headphones, "#main-content a:nth-of-type(5)"]
    - [paraphrase, I'm looking for something to brew coffee with, "#main-content a:nth-of-type(6)"]
    - [icon, toggle the sidebar, button.sidebar-toggle]
    - [context, 'Remove the "On sale" filter', "span.chip-yellow>button"]
    - [picture, Open the purple product, "#main-content a:nth-of-type(7)"]
    - [picture, the red one, "#products-grid>a:nth-of-type(1)"]
    - [picture, Click the item that's drawn in orange, "#main-content a:nth-of-type(3)"]
    - [picture, I want the green top, "#main-content a:nth-of-type(2)"]
    - [absent, Open the leather wallet]
    - [absent, Go to the next page of results]
    production/settings.html:
    - [context, Disable two-factor authentication, "#privacy>div:nth-of-type(1)>div:nth-of-type(1)>div:nth-of-type(2)"]
    - [literal, Set the density to Compact, "#main-content div:nth-of-type(2)>div>label:nth-of-type(2)"]
    - [literal, Jump to the Danger zone, 'a[href="#danger"]']
    - [literal, Email address field, "#email"]
    - [paraphrase, Make somebody else the owner of this workspace, "#danger>div:nth-of-type(2)>button"]
    - [paraphrase, "My credit card has expired, put in a new one", "#billing>div:nth-of-type(2)>div>div>button"]
    - [paraphrase, Get rid of my avatar, "#account div:nth-of-type(2)>button:nth-of-type(2)"]
    - [context, Revoke the Chrome session on Linux, "#privacy div:nth-of-type(3)>button"]
    - [context, Connect Notion, "#integrations div:nth-of-type(5)>button"]
    - [context, Download the March invoice, "#billing div:nth-of-type(2)>a"]
    - [context, Manage Michael Reyes, "#team div:nth-of-type(3)>button"]
    - [context, Cancel my Pro plan, "#billing button:nth-of-type(2)"]
    - [context, Turn on marketing emails, "#notifications div:nth-of-type(4)>div:nth-of-type(2)"]
    - [absent, Connect Dropbox]
    production/inbox.html:
    - [literal, Mark all read, "div.page-actions>button:nth-of-type(1)", "#inbox-mark-read"]
    - [paraphrase, Look at the emails I deleted, "#inbox-root a:nth-of-type(5)"]
    - [icon, Click the bell, button.tb-notifications]
    - [context, Star the email from Stripe, "#inbox-root div:nth-of-type(3)>button"]
    - [context, 'Unstar "Sprint retro notes"', "#inbox-root div:nth-of-type(5)>button"]
    - [absent, Open the Spam folder]
    - [absent, Star the email from Dropbox]
    production/file_manager.html:
    - [literal, Go to Shared with me, "#fm-tree>div:nth-of-type(2)>button"]
    - [literal, Q1 Metrics.xlsx, "#main-content button:nth-of-type(9)"]
    - [paraphrase, Create a directory, "#new-folder-btn"]
    - [paraphrase, "I'm running out of space, buy more", button.btn-sm]
    - [paraphrase, show my favourites, "#main-content div:nth-of-type(3)>button"]
    - [icon, Show the files as a list, "#view-list"]
    - [icon, switch to tiles, "#view-grid"]
    - [absent, Open Q3 Budget.xlsx]
    production/user_management.html:
    - [context, "More options for newhire@team.io", "#main-content tr:nth-of-type(12)>td:nth-of-type(7)>button"]
    - [literal, 'Open the "All statuses" dropdown', "#filter-status"]
    - [paraphrase, Add a new colleague to the workspace, "#invite-btn"]
    - [icon, Tick the checkbox that selects everybody, "#select-all"]
    - [context, Select Lina Park's row, "#main-content tr:nth-of-type(6)>td:nth-of-type(1)>input"]
    - [context, Open the actions menu for the suspended user, "#main-content tr:nth-of-type(10)>td:nth-of-type(7)>button"]
    - [context, Change the role of Diego Reyes, "#main-content tr:nth-of-type(7)>td:nth-of-type(3)>button"]
    - [absent, Select the row for Hannah Schmidt]
    production/chat.html:
    - [absent, Mute this conversation for an hour]
    - [icon, Open the three-dot menu of this conversation, button.card-opt-btn]
    - [literal, Open the conversation with Lina Park, "#main-content button:nth-of-type(7)"]
    - [paraphrase, Start a conversation with someone else, "div.page-actions>button:nth-of-type(2)"]
    - [icon, Phone Sarah, "div.chat-thread-actions>button:nth-of-type(1)"]
    - [icon, Start a video meeting, "div.chat-thread-actions>button:nth-of-type(2)"]
    - [icon, Click the paperclip, "#chat-composer>button:nth-of-type(1)"]
    - [icon, add a smiley, "#chat-composer>button:nth-of-type(2)"]
    - [picture, Open the chat with the red avatar, "#main-content button:nth-of-type(6)"]
    - [picture, Open the conversation that has a purple circle, "#chat-conversations>button:nth-of-type(3)"]
    - [absent, Record a voice note]
    production/theme.html:
    - [picture, Click the red button in the live preview, button.btn-danger]
    - [literal, 'Press "Copy SCSS"', "#copy-tokens"]
    - [paraphrase, Make the text bigger, "#font-size-slider"]
    - [paraphrase, Undo all my customisations and go back to the defaults, "#reset-theme"]
    - [context, Set the sidebar style to Light, "#main-content label:nth-of-type(3)"]
    - [context, "Under Mode, choose Dark", "#theme-mode>label:nth-of-type(2)"]
    - [absent, Change the font family to Roboto]
- root: package
  package:
    registry: npm
    name: sneat-bootstrap-html-admin-template-free
    version: "1.0.0"
    licence: MIT
    sha256: 93c4f08f8c618dc956ac0371dd355e14e746ec62bd94655dd16c2531d063352b
  pages:
    html/pages-account-settings-account.html:
    - [absent, Add a link to my personal website]
    - [literal, Change the Organization to Acme Ltd, "#organization"]
    - [literal, 'Check "I confirm my account deactivation"', "#accountActivation", label.form-check-label]
    - [literal, select currency, "#currency"]
    - [paraphrase, Update my surname, "#lastName"]
    - [paraphrase, Change my profile picture, label.btn]
    - [paraphrase, enter my mobile, "#phoneNumber"]
    - [icon, Open the user menu from the avatar at the top right, a.dropdown-toggle]
    - [absent, Set my date of birth]
    html/pages-account-settings-connections.html:
    - [paraphrase, I need help from customer service, "div>a:nth-of-type(4)"]
    - [context, Switch on Github, "div>div:nth-of-type(3)>div:nth-of-type(2)>div:nth-of-type(2)>div>input"]
    - [context, Remove the Instagram account, "div>div:nth-of-type(3)>div:nth-of-type(2)>div:nth-of-type(2)>button"]
    - [context, link my Dribbble account, "div>div:nth-of-type(4)>div:nth-of-type(2)>div:nth-of-type(2)>button"]
    - [context, Disable Mailchimp, "div>div:nth-of-type(4)>div:nth-of-type(2)>div:nth-of-type(2)>div>input"]
    - [absent, Connect my TikTok account]
    html/pages-account-settings-notifications.html:
    - [literal, Click Discard, button.btn-outline-secondary]
    - [paraphrase, Apply these preferences, button.btn-primary]
    - [context, Enable browser notifications for when a new device is linked, "#defaultCheck11"]
    - [context, Uncheck email for Account activity, "#defaultCheck4"]
    - [absent, Turn on SMS notifications for account activity]
    html/cards-basic.html:
    - [picture, 'Click "Card link" on the card with the doughnuts', "div.h-100>div:nth-of-type(2)>a:nth-of-type(1)"]
    - [picture, Click Another link under the picture of the red cooking pot, "div>div:nth-of-type(3)>div>div:nth-of-type(2)>a:nth-of-type(2)"]
    - [picture, Press the button on the card that shows an orange slice, a.btn-outline-primary]
    - [picture, Card link below the photo of the tattooed legs, "div>div:nth-of-type(1)>div:nth-of-type(3)>div>div>a:nth-of-type(1)"]
    - [absent, Add a new card to this page]
- root: package
  package:
    registry: npm
    name: soft-ui-dashboard
    version: "1.0.1"
    licence: MIT
    sha256: a829e661517184f7a7a84f6cc86efa17a65d91e30807b6d2bf631bb34d94f1ee
  pages:
    pages/billing.html:
    - [context, Remove Oliver Liam, "ul>li:nth-of-type(1)>div:nth-of-type(2)>a:nth-of-type(1)"]
    - [literal, Add new card, "div.col-md-6>a"]
    - [paraphrase, Create an account, 'a[href="../pages/sign-up.html"]']
    - [context, "Get the PDF of invoice #FB-212562", "ul>li:nth-of-type(3)>div:nth-of-type(2)>button"]
    - [context, Edit Lucas Harper's billing information, "ul>li:nth-of-type(2)>div:nth-of-type(2)>a:nth-of-type(2)"]
    - [context, Delete the entry for Fiber Notion, "ul>li:nth-of-type(3)>div:nth-of-type(2)>a:nth-of-type(1)"]
    - [context, download the $120 invoice, "ul>li:nth-of-type(4)>div:nth-of-type(2)>button"]
    - [absent, Request a refund for the Netflix charge]
    - [absent, Delete Sophia Turner's billing information]
    pages/profile.html:
    - [picture, open the project with the black chair and the arched lamp, "div.row>div:nth-of-type(1)>div>div:nth-of-type(2)>a", "div>div:nth-of-type(1)>div>div:nth-of-type(2)>div>button", "div.col-xl-3:nth-child(1) a.shadow-xl"]
    - [picture, View the project whose photo shows a bedroom, "div>div:nth-of-type(2)>div>div:nth-of-type(2)>a", "div>div:nth-of-type(2)>div>div:nth-of-type(2)>div>button", "div.col-xl-3:nth-child(2) a.shadow-xl"]
    - [picture, Open the project with the yellow armchair, "div>div:nth-of-type(3)>div>div:nth-of-type(2)>a", "div>div:nth-of-type(3)>div>div:nth-of-type(2)>div>button", "div.col-xl-3:nth-child(3) a.shadow-xl"]
    - [picture, Reply to the woman in the red sweater, "ul.list-group>li:nth-of-type(3)>a"]
    - [context, answer Nick Daniel, "div>div:nth-of-type(3)>div>div:nth-of-type(2)>ul>li:nth-of-type(5)>a"]
    - [literal, Turn on Subscribe to newsletter, "#flexSwitchCheckDefault5", "li.pb-0>div>label"]
    - [paraphrase, Stop sending me mail about new followers, "#flexSwitchCheckDefault", "div>ul:nth-of-type(1)>li:nth-of-type(1)>div>label"]
    - [context, Reply to Ivanna, "ul.list-group>li:nth-of-type(3)>a"]
    - [context, View the Scandinavian project, "div>div:nth-of-type(2)>div>div:nth-of-type(2)>div>button", "div>div:nth-of-type(2)>div>div:nth-of-type(2)>a"]
    - [absent, Turn on two-factor authentication]
- root: package
  package:
    registry: npm
    name: startbootstrap-agency
    version: "7.0.12"
    licence: MIT
    sha256: bc49d5677d6fd30ee77ce33c3baad729494153ffd94a893992414f2a8e8fecd4
  pages:
    dist/index.html:
    - [literal, Terms of Use, "div.text-lg-end>a:nth-of-type(2)"]
    - [paraphrase, "Who works at this company?", 'a[href="#team"]']
    - [paraphrase, Find out how they handle my personal data, a.me-3]
    - [context, Open the Southwest project in the portfolio, 'a[href="#portfolioModal5"]']
    - [picture, Open the project with the sneaker, 'a[href="#portfolioModal2"]']
    - [picture, Click the Coca-Cola bottle, 'a[href="#portfolioModal4"]']
    - [picture, Show the portfolio piece that has a glowing laptop, 'a[href="#portfolioModal5"]']
    - [picture, the fitness tracker, 'a[href="#portfolioModal1"]']
    - [picture, Open the one with the Tesla logo, 'a[href="#portfolioModal3"]']
    - [picture, Click on the perfume bottle on the blue background, 'a[href="#portfolioModal6"]']
    - [absent, See the pricing plans]
    - [absent, Book a call in their calendar]
- root: package
  package:
    registry: npm
    name: startbootstrap-creative
    version: "7.0.7"
    licence: MIT
    sha256: 746c2e46c5292e797358c90533ed695fbeb6ceff58ad7fd43284d93e9c3d0555
  pages:
    dist/index.html:
    - [picture, Click the picture with the big white ampersand, 'a[href="assets/img/portfolio/fullsize/1.jpg"]']
    - [literal, Enter 555-0134 as the phone number, "#phone"]
    - [picture, Open the photo of the vintage cameras, 'a[href="assets/img/portfolio/fullsize/3.jpg"]']
    - [picture, "Click the picture with the axe, hammer and work gloves", 'a[href="assets/img/portfolio/fullsize/6.jpg"]']
    - [picture, "the cooking one, with a frying pan and herbs", 'a[href="assets/img/portfolio/fullsize/4.jpg"]']
    - [picture, Enlarge the image of the pencils lined up on a desk, 'a[href="assets/img/portfolio/fullsize/5.jpg"]']
    - [picture, Open the project that shows a stack of printed coasters, 'a[href="assets/img/portfolio/fullsize/2.jpg"]']
    - [absent, Log in to my account]
    - [absent, Open the photo of the sailing boat]
- root: package
  package:
    registry: npm
    name: startbootstrap-freelancer
    version: "7.0.7"
    licence: MIT
    sha256: 32cc1c890a0205189bcfa764ce1a714301c50f7cb26e58c167491ca78dcbb505
  pages:
    dist/index.html:
    - [literal, 'Click "Free Download!"', 'a[href="https://startbootstrap.com/theme/freelancer/"]']
    - [picture, Open the tile with the black background, "#portfolio div:nth-of-type(3)>div"]
    - [picture, Click the portfolio item on a beige background, "#portfolio div:nth-of-type(6)>div"]
    - [picture, the illustration inside an orange circle on light blue, "div.mb-lg-0>div"]
    - [absent, Read the client testimonials]
    - [absent, Switch the site to Spanish]
- root: package
  package:
    registry: npm
    name: startbootstrap-clean-blog
    version: "6.0.9"
    licence: MIT
    sha256: 5c65d4e2d5705e29c6a144b7fa301f8ead8e976f5c4575fb6f1023ec673018a9
  pages:
    dist/index.html:
    - [literal, 'Read "Failure is not an option"', "div>div:nth-of-type(4)>a"]
    - [literal, older posts, a.btn]
    - [paraphrase, Send the author a message, 'a[href="contact.html"]']
    - [paraphrase, Open the article about researchers being unable to predict the future, "div>div:nth-of-type(3)>a"]
    - [context, Click the author link of the post from August 24, "div>div:nth-of-type(3)>p>a"]
    - [absent, Search the blog]
    - [absent, Subscribe to the newsletter]
- root: package
  package:
    registry: npm
    name: startbootstrap-sb-admin-2
    version: "4.1.4"
    licence: MIT
    sha256: 5cb4d3875078a735953af3b1b12ed8271f1bcbb73ec0cb793d5ee81d22881b0f
  pages:
    index.html:
    - [literal, Generate Report, a.d-none]
    - [literal, Expand Utilities in the left menu, "#accordionSidebar>li:nth-of-type(3)>a"]
    - [paraphrase, Buy the premium version, a.btn-success]
    - [icon, Click the magnifying glass, "form.d-none>div>div>button"]
    - [icon, Show my alerts, "#alertsDropdown"]
    - [icon, open the envelope, "#messagesDropdown"]
    - [icon, Collapse the sidebar, "#sidebarToggle"]
    - [context, Open the menu of the Revenue Sources card, "div.col-xl-4>div>div:nth-of-type(1)>div>a"]
    - [absent, Change the date range of the earnings chart]
    buttons.html:
    - [icon, Click a round button with a trash can, "#content div:nth-of-type(1)>div:nth-of-type(1)>div:nth-of-type(2)>a:nth-of-type(5)", "#content a:nth-of-type(10)", "#content a:nth-of-type(15)"]
    - [icon, press one of the round checkmark buttons, "#content div:nth-of-type(1)>div:nth-of-type(1)>div:nth-of-type(2)>a:nth-of-type(2)", "#content div:nth-of-type(1)>div:nth-of-type(1)>div:nth-of-type(2)>a:nth-of-type(7)", "#content a:nth-of-type(12)"]
    - [picture, Click the yellow split button, "#content div:nth-of-type(2)>div>div:nth-of-type(2)>a:nth-of-type(4)"]
    - [picture, the green split button, "#content div:nth-of-type(2)>div>div:nth-of-type(2)>a:nth-of-type(2)"]
    - [picture, Press the dark grey split button, a.btn-secondary]
    - [picture, Click the red button under Brand Buttons, a.btn-google]
    - [absent, Click the Twitter brand button]
    register.html:
    - [literal, Last Name, "#exampleLastName"]
    - [literal, Please click on Register with Google, a.btn-google]
    - [paraphrase, Confirm the passphrase by typing it a second time, "#exampleRepeatPassword"]
    - [absent, Enter my phone number]
    tables.html:
    - [literal, Go to page 3, "#dataTable_paginate li:nth-of-type(4)>a"]
    - [literal, Click the Salary column header, "thead>tr>th:nth-of-type(6)"]
    - [paraphrase, Change how many rows are displayed per page, 'select[name="dataTable_length"]']
    - [absent, Export the table to CSV]
    - [absent, Add a new employee]
- root: package
  package:
    registry: npm
    name: tabler-ui
    version: "0.0.34"
    licence: MIT
    sha256: 04167737bbd743dc4f504b5a0f38bf0afe3e79b75352f057c22dbd79d276c899
  pages:
    dist/store.html:
    - [literal, FAQ, 'a[href="./faq.html"]']
    - [paraphrase, Open the action camera's page, "div>div:nth-of-type(2)>div>div>h4>a"]
    - [icon, Check notifications, a.icon]
    - [context, Add the GoPro to the cart, "div>div:nth-of-type(2)>div>div>div:nth-of-type(3)>div:nth-of-type(2)>a"]
    - [context, add the iPhone 7 Plus to my cart, "div>div:nth-of-type(1)>div>div>div:nth-of-type(3)>div:nth-of-type(2)>a"]
    - [absent, Proceed to checkout]
    - [absent, Filter the products by brand]
    dist/gallery.html:
    - [picture, Open the photo of someone standing on blue ice, "div>div:nth-of-type(7)>div>a"]
    - [literal, 'Type "mountains" in the Search photo box', input.w-10]
    - [context, Like Debra Beck's photo, "div>div:nth-of-type(7)>div>div>div:nth-of-type(3)>a:nth-of-type(2)"]
    - [context, heart the picture by Peter Richards, "div>div:nth-of-type(4)>div>div>div:nth-of-type(3)>a:nth-of-type(2)"]
    - [picture, Open the photo of a city at night, "div>div:nth-of-type(9)>div>a"]
    - [picture, Click the aerial shot of a small island, "div>div:nth-of-type(11)>div>a"]
    - [picture, the close-up of grass, "div.row>div:nth-of-type(2)>div>a"]
    - [picture, I'd like to see the Milky Way picture, "div>div:nth-of-type(10)>div>a"]
    - [picture, Open the purple sunset over the sea, "div>div:nth-of-type(6)>div>a"]
    - [picture, palm trees, "div>div:nth-of-type(4)>div>a"]
    - [picture, Select the photo of two women looking at the mountains, "div>div:nth-of-type(12)>div>a"]
    - [picture, Open the picture with a person in a yellow jacket next to a plane wreck, "div>div:nth-of-type(8)>div>a"]
    - [picture, Click the one with feet dangling above the coast, "div.row>div:nth-of-type(3)>div>a"]
    - [picture, Show me the dark ice cave, "div>div:nth-of-type(5)>div>a"]
    - [picture, Open the sunrise over a green valley, "div.row>div:nth-of-type(1)>div>a"]
    - [absent, Upload a new photo]
    - [absent, Open the photo of a dog on the beach]
    dist/form-elements.html:
    - [literal, Select C++, "div>label:nth-of-type(7)"]
    - [literal, Choose Priority Mail as the shipping method, "div.selectgroup-vertical>label:nth-of-type(2)"]
    - [paraphrase, Pick the fastest delivery, "div.selectgroup-vertical>label:nth-of-type(3)"]
    - [paraphrase, Enter how much it costs, input.text-right]
    - [icon, Select the moon, "div>div:nth-of-type(9)>div>label:nth-of-type(2)"]
    - [icon, choose the rainy weather option, "div>div:nth-of-type(9)>div>label:nth-of-type(3)"]
    - [icon, Pick the desktop monitor icon, "div>div:nth-of-type(8)>div>label:nth-of-type(3)"]
    - [icon, Click the sun symbol, "div.col-md-6>div:nth-of-type(9)>div>label:nth-of-type(1)"]
    - [icon, Click the question mark for help with the ZIP code, span.form-help]
    - [context, Choose Option 3 of the inline radios, "div>div:nth-of-type(2)>div:nth-of-type(2)>label:nth-of-type(3)"]
    - [context, Turn on the Option 2 toggle switch, "div.custom-switches-stacked>label:nth-of-type(2)"]
    - [picture, Tick the picture of the BMX rider, "div.gutters-sm>div:nth-of-type(3)>label"]
    - [picture, Uncheck the image of the golden temple by the pond, "div.gutters-sm>div:nth-of-type(4)>label"]
    - [picture, Check the island photo, "div.gutters-sm>div:nth-of-type(1)>label"]
    dist/blog.html:
    - [picture, Open the post that pictures two walkers heading for barren brown hills, "div.row>div:nth-of-type(3)>div>a", "div>div:nth-of-type(3)>div>div>h4>a"]
    - [picture, the story with blades of grass as its image, "div>div:nth-of-type(11)>div>a", "div>div:nth-of-type(11)>div>div>h4>a", "div>div:nth-of-type(6)>div>div>h4>a"]
    - [literal, 'Open the post "Shut up!"', "div>div:nth-of-type(4)>div>div>h4>a", "div>div:nth-of-type(4)>div>a"]
    - [icon, bell icon, "div.order-lg-2>div:nth-of-type(2)>a"]
    - [context, 'Like the post "How do you know she is a witch?"', "div>div:nth-of-type(3)>div>div>div:nth-of-type(2)>div:nth-of-type(3)>a"]
    - [context, Favourite Crystal Wallace's article, "div>div:nth-of-type(7)>div>div>div:nth-of-type(2)>div:nth-of-type(3)>a"]
    - [picture, Read the article with the puffin, "div.row>div:nth-of-type(1)>div>a", "div>div:nth-of-type(1)>div>div>h4>a", "div>div:nth-of-type(8)>div>a", "div>div:nth-of-type(8)>div>div>h4>a"]
    - [picture, Open the post whose picture shows a hiker in the snow, "div>div:nth-of-type(4)>div>a", "div>div:nth-of-type(4)>div>div>h4>a"]
    - [absent, Write a new blog post]
    dist/index.html:
    - [context, Click the edit icon of the New Dashboard invoice, "table.datatable tr:nth-of-type(3)>td:nth-of-type(9)>a"]
    - [literal, Click 78 Orders, "div>div:nth-of-type(10)>div>div>div>h4>a"]
    - [icon, Close the advertising banner, a.bottombar-close]
    - [context, Delete Russell Gibson's commit, "tbody>tr:nth-of-type(2)>td:nth-of-type(5)>a"]
    - [context, Open the row menu for Emma Wade, "tbody>tr:nth-of-type(6)>td:nth-of-type(7)>div>a"]
    - [context, Manage the Logo & Print invoice, "table.datatable tr:nth-of-type(7)>td:nth-of-type(8)>a"]
    - [picture, Open the article with a bird in its picture, "div.row>div:nth-of-type(1)>div>a", "div.row>div:nth-of-type(1)>div>div>h4>a"]
- root: usr/share/doc/python-skimage-doc/html
  package:
    registry: debian
    name: python-skimage-doc
    version: "0.19.3-8"
    licence: BSD-3-Clause
    sha256: 2c87d8f7d4504b29fe80283a24a153fb4175b0e4964bd90a2a0152b36bb6b468
  pages:
    auto_examples/index.html:
    - [literal, Open the Canny edge detector example, "#id15 span>a"]
    - [literal, RGB to HSV, "#id5 span>a"]
    - [literal, 'Click "Community Guidelines"', "ul>li:nth-of-type(4)>a"]
    - [paraphrase, "How do I turn a colour photo into black and white?", "#id4 span>a"]
    - [paraphrase, Get every example as ipynb files, "div.sphx-glr-download-jupyter>p>a"]
    - [absent, Open the example on optical character recognition]
    - [absent, Change the documentation language to French]
- root: usr/share/debian-reference
  package:
    registry: debian
    name: debian-reference-en
    version: "2.100"
    licence: GPL-2.0-or-later
    sha256: 9f31d3a17df505de09689ca255512ea58c1fc47c59bb1b0c7bf1c23362e9743f
  pages:
    ch03.en.html:
    - [literal, Jump to 3.7.1. Socket activation, 'a[href="ch03.en.html#_socket_activation"]']
    - [literal, Follow the kexec-tools link, 'a[href="http://packages.debian.org/sid/kexec-tools"]']
    - [paraphrase, Go to the section on setting the computer's name, 'a[href="ch03.en.html#_the_hostname"]']
    - [paraphrase, Continue to the following chapter, "div.navheader>table>tbody>tr:nth-of-type(2)>td:nth-of-type(2)>a", "div.navfooter>table>tbody>tr:nth-of-type(1)>td:nth-of-type(3)>a"]
    - [context, Open the popcon figures for the lilo package, "#listofbootloaders tr:nth-of-type(4)>td:nth-of-type(2)>a"]
    - [context, Click the popcon link in the systemd-bootchart row, "#listofbootutilitrthedebiansystem tr:nth-of-type(12)>td:nth-of-type(2)>a"]
    - [absent, Download this chapter as a PDF]
- root: usr/share/doc/sqlite3
  package:
    registry: debian
    name: sqlite3-doc
    version: "3.40.1-2+deb12u2"
    licence: public domain
    sha256: 466e30d7066e2641fa13e56bc662a2ad521b8cc9c17dde9c9dac3d4f105e32f2
  pages:
    index.html:
    - [literal, Window functions, "div.rightsidebar>ul>li:nth-of-type(6)>ul>li:nth-of-type(5)>a"]
    - [literal, Go to the page called Quirks and Gotchas, "div.rightsidebar>ul>li:nth-of-type(9)>a"]
    - [paraphrase, Find older versions, "div.rightsidebar>ul>li:nth-of-type(5)>a:nth-of-type(2)", "body>a:nth-of-type(3)"]
    - [paraphrase, Report a defect, "div.rightsidebar>ul>li:nth-of-type(12)>a"]
    - [paraphrase, Experiment with it in the browser without installing anything, "div.rightsidebar>ul>li:nth-of-type(4)>a"]
    - [icon, Click the Expensify logo, 'a[href="https://www.expensify.com/"]']
    - [absent, Log in]
    - [absent, Follow SQLite on Twitter]
